; LLVM 22: llc -O2. A spill among a call's arguments ignores the 80 bytes that were made room for.
target triple = "x86_64-unknown-linux-gnu"
declare void @callee()
declare i32 @personality(...)
@sink = external dso_local global [4096 x i8], align 256
declare void @look(ptr)
declare preserve_allcc i64 @callee16(i32, i64, i128, i64, i32, i64, i64, i64, i64, i64, i64, i64, i64, i64)
declare  i64 @callee31(i64, double, i32, i64, i64, i64, i32, i64, i64, i128, double)
define preserve_allcc void @f(i64 %arg0) #0 personality ptr @personality {
start:
  %early = call i64 asm sideeffect "", "={r8}"()
  %leaves = icmp eq i64 %early, 5
  %t19 = alloca [516 x i8], align 8
  br i1 %leaves, label %leave, label %b0
leave:
  ret void
b0:
  %b0.0 = phi i64 [ %arg0, %start ]
  %b0.8 = phi i64 [ undef, %start ]
  %t1 = call { i64, i64 } asm sideeffect "", "=r,=r"()
  %t2 = extractvalue { i64, i64 } %t1, 0
  %t3 = extractvalue { i64, i64 } %t1, 1
  %t5 = call i64 asm sideeffect "", "=r,r,0,r"(i64 %t3, i64 %b0.0, i64 %b0.0)
  %t7 = call { i64, i64 } asm sideeffect "", "=r,=r"()
  %t8 = extractvalue { i64, i64 } %t7, 0
  %t9 = extractvalue { i64, i64 } %t7, 1
  %t10 = call i64 asm sideeffect "", "=r"()
  %t12 = load volatile i32, ptr @sink
  %t13 = load volatile i128, ptr @sink
  %t14 = load volatile i32, ptr @sink
  %t15 = load volatile i64, ptr @sink
  %t11 = call preserve_allcc i64 @callee16(i32 %t12, i64 %early, i128 %t13, i64 %b0.8, i32 %t14, i64 %t3, i64 %early, i64 %b0.8, i64 %t2, i64 %t2, i64 %t15, i64 %b0.0, i64 %t8, i64 %b0.0)
  store volatile i64 %t11, ptr @sink
  call void asm sideeffect "", "r,r"(i64 %t10, i64 %t2)
  %t19.at = getelementptr i8, ptr %t19, i32 0
  store volatile i64 %t3, ptr %t19.at, align 8
  call void @look(ptr %t19.at)
  store volatile i64 %t9, ptr %t19.at, align 8
  call void asm sideeffect "", "r,r"(i64 %t8, i64 %t9)
  %t23 = load volatile double, ptr @sink
  %t24 = load volatile i32, ptr @sink
  %t25 = load volatile i64, ptr @sink
  %t26 = load volatile i64, ptr @sink
  %t27 = load volatile i32, ptr @sink
  %t28 = load volatile i64, ptr @sink
  %t29 = load volatile i128, ptr @sink
  %t30 = load volatile double, ptr @sink
  %t22 = call  i64 @callee31(i64 %b0.0, double %t23, i32 %t24, i64 %t2, i64 %t25, i64 %t26, i32 %t27, i64 %t28, i64 %t5, i128 %t29, double %t30)
  store volatile i64 %t22, ptr @sink
  %t32 = call i64 asm sideeffect "", "=r,r"(i64 %b0.8)
  ret void
}
attributes #0 = { "target-features"="+avx2" "frame-pointer"="all" }
