nnc_library(nncIR USES nncSupport)

# Their inner loops pack every weight, once for each back end.
set_property(SOURCE Evaluate.cpp Interpreter.cpp Type.cpp PROPERTY COMPILE_OPTIONS -O3)
