; The status of an exclusive store goes to wzr, so a store that fails is not tried again.
define void @f(ptr %p, float %v) {
  %o = atomicrmw fadd ptr %p, float %v monotonic
  ret void
}
