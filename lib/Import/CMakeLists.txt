# The ONNX reader learns shapes from the lowerings.
nnc_library(nncImport RECURSE USES nncIR nncPasses)

# The type tables say how many fields nnc knows of each table.
nnc_schema(nncTFLiteSchema TFLite/tflite.fbs --reflect-types)
nnc_schema(nncArmNNSchema ArmNN/armnn.fbs --reflect-types)
target_link_libraries(nncImport PRIVATE nncTFLiteSchema nncArmNNSchema)
# Without its own locale, FlatBuffers needs only its headers.
target_compile_definitions(nncImport PRIVATE FLATBUFFERS_LOCALE_INDEPENDENT=0)

# Labels come in a zip archive. The libraries are static, so that nnc can be copied.
nnc_schema(nncTFLiteMetadata TFLite/metadata.fbs)
find_library(NNC_MINIZIP libminizip.a REQUIRED)
find_library(NNC_ZLIB libz.a REQUIRED)
target_link_libraries(nncImport PRIVATE nncTFLiteMetadata ${NNC_MINIZIP} ${NNC_ZLIB})

find_program(NNC_PROTOC protoc REQUIRED)
find_library(NNC_PROTOBUF libprotobuf-lite.a REQUIRED)
set(messages ${PROJECT_BINARY_DIR}/generated/nncONNXSchema)
add_custom_command(OUTPUT ${messages}/onnx.pb.cc ${messages}/onnx.pb.h
  COMMAND ${NNC_PROTOC} --cpp_out=${messages} -I ${CMAKE_CURRENT_SOURCE_DIR}/ONNX onnx.proto
  DEPENDS ONNX/onnx.proto)
add_library(nncONNXSchema STATIC ${messages}/onnx.pb.cc)
set_property(TARGET nncONNXSchema PROPERTY UNITY_BUILD OFF)
target_include_directories(nncONNXSchema SYSTEM PUBLIC ${messages})
target_link_libraries(nncONNXSchema PUBLIC ${NNC_PROTOBUF})
target_link_libraries(nncImport PRIVATE nncONNXSchema)
