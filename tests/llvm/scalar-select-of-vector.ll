; The address of an object is made in a vector register, for a scalar instruction.
target triple = "amdgcn-amd-amdhsa"
define void @f(i32 inreg %n, i32 inreg %m, ptr addrspace(5) inreg %o) {
  %a = alloca [16 x i32], addrspace(5)
  %b = alloca [16 x i32], addrspace(5)
  store volatile i32 1, ptr addrspace(5) %a
  %c = icmp eq i32 %n, 0
  %p = select i1 %c, ptr addrspace(5) %b, ptr addrspace(5) %o
  %q = select i1 %c, i32 %m, i32 5
  call void asm sideeffect "; use $0 $1", "s,s"(ptr addrspace(5) %p, i32 %q)
  ret void
}
