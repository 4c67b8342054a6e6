# Fails unless LIBRARY exports exactly the functions that HEADER declares, and has the soname that users link.
file(READ ${HEADER} header)
string(REGEX MATCHALL "inlay_[a-z0-9_]+\\(" declared "${header}")
list(TRANSFORM declared REPLACE "\\(" "")
list(SORT declared)

execute_process(COMMAND ${NM} --dynamic --defined-only --format=posix ${LIBRARY}
                OUTPUT_VARIABLE table COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[^\n]+" exported "${table}")
list(TRANSFORM exported REPLACE " .*" "")
list(SORT exported)

if(NOT declared OR NOT exported STREQUAL declared)
  message(FATAL_ERROR "The header declares\n  ${declared}\nbut the library exports\n  ${exported}")
endif()

execute_process(COMMAND ${READELF} --dynamic ${LIBRARY} OUTPUT_VARIABLE section COMMAND_ERROR_IS_FATAL ANY)
if(NOT section MATCHES "SONAME[^\n]*\\[libinlay\\.so\\.0\\]")
  message(FATAL_ERROR "The soname is not libinlay.so.0:\n${section}")
endif()
