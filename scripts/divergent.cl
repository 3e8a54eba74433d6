// Kernels whose lanes part and rejoin while more values are live than there are registers, for
// scripts/llvm-programs. Each shape comes with few vector registers, few scalar ones, and few of both.

#define UNROLLED(index, count) _Pragma("unroll") for (int index = 0; index < count; index++)
#define VECTORS 48
#define SCALARS 48
#define MIX(by) UNROLLED(i, VECTORS) v[i] = v[i] * v[(i + by) % VECTORS] + s[(i * by) % SCALARS]

int outside(int);

#define KERNEL(NAME, SGPRS, VGPRS, ...)                                                      \
  __attribute__((amdgpu_num_sgpr(SGPRS), amdgpu_num_vgpr(VGPRS))) kernel void NAME(          \
      constant int *shared, global int *own, global volatile int *choices, int rounds) {     \
    int lane = __builtin_amdgcn_workitem_id_x();                                             \
    int s[SCALARS], v[VECTORS];                                                              \
    UNROLLED(i, SCALARS) s[i] = shared[i];                                                   \
    UNROLLED(i, VECTORS) v[i] = own[lane + 64 * i];                                          \
    __VA_ARGS__                                                                              \
    UNROLLED(i, VECTORS) own[lane + 64 * i] = v[i] + s[i];                                   \
  }

#define KERNELS(NAME, ...)                       \
  KERNEL(NAME##_vectors, 96, 44, __VA_ARGS__)    \
  KERNEL(NAME##_scalars, 48, 128, __VA_ARGS__)   \
  KERNEL(NAME##_both, 56, 48, __VA_ARGS__)

KERNELS(branches,
  if (choices[lane]) {
    if (v[3] > s[0]) { MIX(1); } else { choices[v[1]] = v[2]; MIX(2); }
  } else if (v[4] < v[5]) {
    MIX(3);
    choices[lane] = v[0];
  })

KERNELS(loops,
  for (int outer = 0; outer < choices[lane]; outer++) {
    while (choices[v[0] & 255] > outer) {
      MIX(1);
      if (v[7] == rounds) break;
      if (v[8] & 1) continue;
      choices[v[2]] = v[9];
    }
    if (v[6] == s[1]) return;
  })

KERNELS(cases,
  for (int round = 0; round < rounds; round++) {
    switch (choices[lane + round]) {
    case 0: MIX(1); break;
    case 1: choices[v[0]] = s[2];
    case 5: MIX(2); break;
    default: v[round & 1] ^= s[3];
    }
  })

// These read other lanes, and the atomic becomes a loop over the active ones.
KERNELS(whole_wave,
  while (choices[lane] > v[0]) {
    v[1] += __atomic_fetch_add(choices, v[2], __ATOMIC_RELAXED);
    MIX(1);
    v[3] = __builtin_amdgcn_mov_dpp(v[4], 0x111, 15, 15, true) + __builtin_amdgcn_readfirstlane(v[5]);
  })

KERNEL(calls, 96, 128,
  for (int round = 0; round < choices[lane]; round++) {
    if (v[0] > round) v[1] = outside(v[2]);
    MIX(1);
  })
