nnc_library(nncDriver USES nncImport nncPasses nncCodeGen nncBundle nncrt_static)
# It uses the schema's namespace, where many of the IR's names recur.
set_property(SOURCE Manifest.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
