; LLVM 22: llc -O2 -mcpu=gfx90a. Frame index elimination: it adds the frame's address first and drops that carry, so a negative index gives a pointer whose high half is one too small.
target triple = "amdgcn-amd-amdhsa"
declare void @look(ptr)
define void @before(i32 %index) {
  %first = alloca [8 x i32], addrspace(5)
  %second = alloca [8 x i32], addrspace(5)
  %flat.first = addrspacecast ptr addrspace(5) %first to ptr
  call void @look(ptr %flat.first)
  %flat = addrspacecast ptr addrspace(5) %second to ptr
  %wide = sext i32 %index to i64
  %at = getelementptr i8, ptr %flat, i64 %wide
  call void @look(ptr %at)
  ret void
}
