; The block that ends a divergent loop is split where it restores the mask, and then narrows it.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @f(ptr addrspace(1) %p) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr i32, ptr addrspace(1) %p, i32 %id
  %value = load volatile i32, ptr addrspace(1) %own
  br label %loop
loop:
  %again = icmp ult i32 %value, 1
  br i1 %again, label %loop, label %after
after:
  %taken = icmp ult i32 %value, 1
  br i1 %taken, label %then, label %join
then:
  br label %join
join:
  ret void
}
