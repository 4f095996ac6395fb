// Targets for the tests that run one pass alone, which put this file before their own.
#sm_80 = #warp.target<{name = "sm_80", ptx_target = "sm_80", ptx_version = 80, major = 8, minor = 0,
  compatibility = "forward", cluster_size = 1, shared_opt_in = 166912, shared_per_sm = 167936,
  capabilities = ["mma_sync_f16", "mma_sync_bf16", "ldmatrix", "cp_async"],
  blocks_per_sm = 32, grid_x = 2147483647, grid_y = 65535, grid_z = 65535,
  registers_per_block = 65536, registers_per_sm = 65536, registers_per_thread = 255,
  shared_reserved = 1024, shared_static = 49152, threads_per_block = 1024, threads_per_sm = 2048}>
#sm_90a = #warp.target<{name = "sm_90a", ptx_target = "sm_90a", ptx_version = 86, major = 9, minor = 0,
  compatibility = "exact", cluster_size = 8, shared_opt_in = 232448, shared_per_sm = 233472,
  capabilities = ["mma_sync_f16", "mma_sync_bf16", "ldmatrix", "stmatrix", "cp_async", "wgmma", "tma",
                  "multicast", "clusters", "setmaxnreg", "vector_atomics"],
  blocks_per_sm = 32, grid_x = 2147483647, grid_y = 65535, grid_z = 65535,
  registers_per_block = 65536, registers_per_sm = 65536, registers_per_thread = 255,
  shared_reserved = 1024, shared_static = 49152, threads_per_block = 1024, threads_per_sm = 2048}>
#sm_100a = #warp.target<{name = "sm_100a", ptx_target = "sm_100a", ptx_version = 88, major = 10, minor = 0,
  compatibility = "exact", cluster_size = 8, shared_opt_in = 232448, shared_per_sm = 233472,
  capabilities = ["mma_sync_f16", "mma_sync_bf16", "ldmatrix", "stmatrix", "cp_async", "tcgen05", "tma",
                  "multicast", "clusters", "setmaxnreg", "vector_atomics"],
  blocks_per_sm = 32, grid_x = 2147483647, grid_y = 65535, grid_z = 65535,
  registers_per_block = 65536, registers_per_sm = 65536, registers_per_thread = 255,
  shared_reserved = 1024, shared_static = 49152, threads_per_block = 1024, threads_per_sm = 2048}>
