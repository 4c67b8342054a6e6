inlay_add_layer(opr SMALL USES core)
