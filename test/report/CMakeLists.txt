inlay_add_tests(report inlay::report nlohmann_json::nlohmann_json)
