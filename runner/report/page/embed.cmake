# Writes the definitions that assets.h declares.
# Usage: cmake -DOUTPUT=FILE -P embed.cmake

set(source "#include \"runner/report/page/assets.h\"\n")
foreach(ending css js)
  file(READ ${CMAKE_CURRENT_LIST_DIR}/page.${ending} hex HEX)
  # As an array, since C compilers need not accept a long string.
  string(REGEX REPLACE "(..)" "'\\\\x\\1'," characters "${hex}")
  string(APPEND source "const char page_${ending}[] = {${characters}0};\n")
endforeach()
file(WRITE ${OUTPUT} "${source}")
