nnc_library(nncSchedule RECURSE USES nncKernelIR nncPasses)
