; The return address is read from its copy in the realigned frame. This is right.
target triple = "i686-unknown-linux-gnu"

@sink = external dso_local global [4096 x i8], align 256
declare void @look(ptr)
declare ptr @llvm.stacksave()
declare void @llvm.stackrestore(ptr)
declare ptr @llvm.returnaddress(i32)

define void @f() #0 {
start:
  %early = call i32 asm sideeffect "", "={edx}"()
  %leaves = icmp eq i32 %early, 5
  br i1 %leaves, label %leave, label %b0
leave:
  ret void
b0:
  %t1 = call ptr @llvm.returnaddress(i32 0)
  store volatile ptr %t1, ptr @sink
  call void asm sideeffect "", "~{eax},~{ebx},~{ecx},~{edx},~{esi},~{edi},~{xmm0},~{xmm1},~{xmm2},~{xmm3},~{xmm4},~{xmm5},~{xmm6},~{xmm7},~{flags},~{esp}"()
  %t3.saved = call ptr @llvm.stacksave()
  %t3.size = and i32 %early, 65535
  %t3 = alloca i8, i32 %t3.size, align 128
  call void @look(ptr %t3)
  call void @llvm.stackrestore(ptr %t3.saved)
  ret void
}

attributes #0 = { "target-features"="+sse2" }
