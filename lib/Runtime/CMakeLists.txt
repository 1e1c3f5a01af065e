find_package(Threads REQUIRED)
nnc_find_headers(NNC_OPENCL_INCLUDE_DIR CL/cl.h)

# OpenCL's headers without its library, which the runtime opens when it is there.
add_library(nncOpenCLHeaders INTERFACE)
target_include_directories(nncOpenCLHeaders INTERFACE ${NNC_OPENCL_INCLUDE_DIR})
target_compile_definitions(nncOpenCLHeaders INTERFACE CL_TARGET_OPENCL_VERSION=120)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(nncRuntime OBJECT ${sources})
target_include_directories(nncRuntime PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(nncRuntime PRIVATE nncBundleFormat nncOpenCLHeaders)
target_compile_definitions(nncRuntime PRIVATE NNC_VERSION="${PROJECT_VERSION}")
# A run spends its time in the driver or in generated code, so size comes first.
include(CheckCXXCompilerFlag)
check_cxx_compiler_flag(-Oz NNC_HAS_OZ)
target_compile_options(nncRuntime PRIVATE
  $<IF:$<BOOL:${NNC_HAS_OZ}>,-Oz,-Os> -ffunction-sections -fdata-sections -fno-plt)
set_target_properties(nncRuntime nncBundleFormat PROPERTIES
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

set(objects $<TARGET_OBJECTS:nncRuntime> $<TARGET_OBJECTS:nncBundleFormat>)
add_library(nncrt SHARED ${objects})
add_library(nncrt_static STATIC ${objects})
foreach(library nncrt nncrt_static)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME nncrt)
  target_include_directories(${library} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(${library} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
endforeach()

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(nncrt PROPERTIES LINK_DEPENDS ${exports})
# A signal handler may point into the library, so it is never unloaded.
target_link_options(nncrt PRIVATE
  LINKER:--version-script=${exports} LINKER:--gc-sections LINKER:-z,noseparate-code
  LINKER:-z,nodelete)

# For the tools that read a bundle without running it: "Runtime/Bundle.h".
add_library(nncBundleReader INTERFACE)
target_include_directories(nncBundleReader INTERFACE ${PROJECT_SOURCE_DIR}/lib)
target_link_libraries(nncBundleReader INTERFACE nncrt_static nncManifest)
