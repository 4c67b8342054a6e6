inlay_add_layer(report USES plan LIBRARIES nlohmann_json::nlohmann_json)

# The files of page/ become one string literal, which src/page.cpp includes. Editing one configures again.
function(read_page_files result)
  set(text "")
  foreach(name IN LISTS ARGN)
    file(READ page/${name} contents)
    string(APPEND text "${contents}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${name})
  endforeach()
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

read_page_files(html page.html)
read_page_files(style page.css)
read_page_files(scripts text.js model.js colours.js chart.js curve.js map.js panels.js main.js)
string(CONFIGURE "${html}" page @ONLY)
file(CONFIGURE OUTPUT generated/page.inc CONTENT "R\"page(@page@)page\"" @ONLY)
target_include_directories(inlay_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
