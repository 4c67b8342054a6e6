inlay_add_layer(exec USES core opr cpu)
