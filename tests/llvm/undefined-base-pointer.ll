; It is right: branch folding gives a part of a reserved register an IMPLICIT_DEF, which is no code.
target triple = "riscv64-unknown-linux-gnu"
@table = external dso_local constant [4096 x i8]
declare void @callee()
declare i32 @personality(...)
@sink = external dso_local global [4096 x i8], align 256
declare void @look(ptr)
declare i32 @setjmp(ptr) returns_twice
declare ptr @llvm.stacksave()
declare void @llvm.stackrestore(ptr)
define  void @f() #0 personality ptr @personality {
start:
  %early = call i64 asm sideeffect "", "={x29}"()
  %leaves = icmp eq i64 %early, 5
  %t5 = alloca [2050 x i8], align 8192
  br i1 %leaves, label %leave, label %b0
leave:
  ret void
b0:
  call void asm sideeffect "", "~{x5},~{x6},~{x7},~{x9},~{x10},~{x11},~{x12},~{x13},~{x14},~{x15},~{x16},~{x17},~{x18},~{x19},~{x20},~{x21},~{x22},~{x23},~{x24},~{x25},~{x26},~{x27},~{x28},~{x29},~{x30},~{x31},~{x1},~{f0},~{f1},~{f8},~{f9},~{f10},~{f11},~{f18},~{f19},~{f20},~{f21},~{f22},~{f23},~{f24},~{f25},~{f26},~{f27}"()
  %t5.at = getelementptr i8, ptr %t5, i32 2032
  %t5.0 = load volatile i32, ptr %t5.at, align 16
  store volatile i32 %t5.0, ptr @sink, align 16
  %t6 = load volatile i32, ptr @sink
  store volatile i32 %t6, ptr %t5.at, align 16
  call void @look(ptr %t5.at)
  ret void
}
attributes #0 = { "target-features"="+m,+f,+d,+v,+zba" "probe-stack"="inline-asm" }
