nnc_library(nncTarget USES nncIR)
nnc_embed_text(nncTarget adreno.cl amd.cl cpu.cl hopper.cl intel.cl khronos.cl mali.cl nvidia.cl
  persistent.cl prefetch.cl adreno-subgroups.cl amd-wmma.cl intel-xmx.cl mali-mmul.cl mesa.cl
  amx.h.txt arm.h.txt i8mm.h.txt x86.h.txt)
