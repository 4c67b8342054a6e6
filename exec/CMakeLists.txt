inlay_add_layer(exec USES core opr LIBRARIES inlay::cpu)
