# Subcommands register themselves, so they are objects: an archive would drop them.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(nncCommands OBJECT ${sources})
target_include_directories(nncCommands PUBLIC .)
target_link_libraries(nncCommands PUBLIC nncDriver nncBundle nncBundleReader)
# Each subcommand has its own options, under the same names.
file(GLOB subcommands CONFIGURE_DEPENDS *.cpp)
set_property(SOURCE ${subcommands} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
set_property(SOURCE Main.cpp PROPERTY COMPILE_DEFINITIONS NNC_VERSION="${PROJECT_VERSION}")

find_path(NNC_STB_INCLUDE_DIR stb_image.h PATH_SUFFIXES stb REQUIRED)
target_include_directories(nncCommands SYSTEM PRIVATE ${NNC_STB_INCLUDE_DIR})

nnc_embed_text(nncCommands Common/Report.html)

add_executable(nnc)
target_link_libraries(nnc PRIVATE nncCommands)
