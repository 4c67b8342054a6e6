inlay_add_layer(rewrite USES core opr)
