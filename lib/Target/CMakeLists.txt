nnc_library(nncTarget USES nncSupport)
nnc_embed_text(nncTarget adreno.cl amd.cl cpu.cl intel.cl khronos.cl mali.cl nvidia.cl
  relay.cl)
