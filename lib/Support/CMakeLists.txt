find_package(LLVM REQUIRED CONFIG)
# Some releases of LLVM need terminfo. It is linked statically, so that nnc can be copied.
find_library(NNC_TERMINFO libtinfo.a)
if(NNC_TERMINFO AND TARGET Terminfo::terminfo)
  set_target_properties(Terminfo::terminfo PROPERTIES IMPORTED_LOCATION ${NNC_TERMINFO})
endif()
find_path(NNC_FMT_INCLUDE_DIR fmt/core.h REQUIRED)

nnc_library(nncSupport USES LLVMSupport)
target_include_directories(nncSupport SYSTEM PUBLIC ${LLVM_INCLUDE_DIRS})
target_include_directories(nncSupport PUBLIC ${NNC_FMT_INCLUDE_DIR})
# fmt's assertions are the only part of its declarations that needs its library.
target_compile_options(nncSupport PUBLIC "-DFMT_ASSERT(condition,message)=")
