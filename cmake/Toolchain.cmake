# Language, warnings and output folders for every target.

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Otherwise gcc inlines no function that has external linkage.
add_compile_options(-fno-semantic-interposition)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Most of the time to compile or lint a file goes into headers that all of them share.
option(CMAKE_UNITY_BUILD "Compile a library's files in batches" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)

# Without a build type: quick to build, quick enough to run, and with assertions.
if(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O1)
endif()

# Constant folding must round as the generated code does, so nothing is fused.
add_compile_options(-Wall -Wextra -ffp-contract=off)
add_link_options(LINKER:--as-needed)

if(NNC_BUILD_FUZZERS)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize=vptr,function)
  add_compile_options(${sanitizers} -fsanitize=fuzzer-no-link -fno-sanitize-recover=all
    -gline-tables-only -D_GLIBCXX_ASSERTIONS -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
  add_link_options(${sanitizers})
endif()

find_program(NNC_CCACHE ccache)
if(NNC_CCACHE AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${NNC_CCACHE})
endif()
