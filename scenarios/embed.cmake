# Writes the definitions that runner/cli/examples.h declares.
# Usage: cmake -DOUTPUT=FILE -P embed.cmake

# As an array, since C compilers need not accept a long string.
function(c_text variable hex)
  string(REGEX REPLACE "(..)" "'\\\\x\\1'," characters "${hex}")
  set(${variable} "(const char[]){${characters}0}" PARENT_SCOPE)
endfunction()

file(GLOB_RECURSE names RELATIVE ${CMAKE_CURRENT_LIST_DIR} ${CMAKE_CURRENT_LIST_DIR}/*.json)
list(TRANSFORM names REPLACE "\\.json$" "")
list(SORT names)
set(source "#include \"runner/cli/examples.h\"\n\nconst struct example examples[] = {\n")
foreach(name ${names})
  set(path ${CMAKE_CURRENT_LIST_DIR}/${name}.json)
  file(READ ${path} json)
  string(JSON description ERROR_VARIABLE problem GET "${json}" description)
  if(problem)
    set(description "")
  endif()
  string(HEX "${description}" hex)
  c_text(description "${hex}")
  file(READ ${path} hex HEX)
  c_text(text "${hex}")
  string(APPEND source "{\"${name}\",\n${description},\n${text}},\n")
endforeach()
file(WRITE ${OUTPUT} "${source}};\nconst size_t example_count = sizeof examples / sizeof *examples;\n")
