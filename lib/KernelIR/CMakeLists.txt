nnc_library(nncKernelIR USES nncIR nncTarget)
