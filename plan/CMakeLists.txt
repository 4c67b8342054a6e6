inlay_add_layer(plan USES core mem rewrite exec)
