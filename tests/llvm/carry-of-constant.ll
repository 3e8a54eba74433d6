; The carry of a flat address is read, and the object's offset is folded into the constant.
target triple = "amdgcn-amd-amdhsa"
declare void @look(ptr)
define void @f() {
  %first = alloca [64 x i32], addrspace(5)
  %second = alloca [512 x i32], addrspace(5)
  %flat.first = addrspacecast ptr addrspace(5) %first to ptr
  call void @look(ptr %flat.first)
  %flat = addrspacecast ptr addrspace(5) %second to ptr
  %near = getelementptr i8, ptr %flat, i64 24
  call void @look(ptr %near)
  %far = getelementptr i8, ptr %flat, i64 1208
  call void @look(ptr %far)
  ret void
}
