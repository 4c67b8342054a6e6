inlay_add_layer(report USES plan LIBRARIES nlohmann_json::nlohmann_json)
