inlay_add_layer(opr USES core)
