; A whole-wave spill goes to an accumulator whose inactive lanes are not saved.
target triple = "amdgcn-amd-amdhsa"
define void @f(ptr addrspace(1) %p, i32 %x) {
e:
  %c = icmp eq i32 %x, 0
  br i1 %c, label %t, label %j
t:
  store volatile i32 %x, ptr addrspace(1) %p
  br label %j
j:
  ret void
}
