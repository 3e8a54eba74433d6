; It is right: the loads and stores of whole vectors are folded with their spills into MVC.
target triple = "s390x-unknown-linux-gnu"
@table = external dso_local constant [4096 x i8]
declare void @callee()
declare i32 @personality(...)
@sink = external dso_local global [4096 x i8], align 256
declare void @look(ptr)
declare i32 @setjmp(ptr) returns_twice
declare ptr @llvm.stacksave()
declare void @llvm.stackrestore(ptr)
declare  i64 @callee10(i64, i64, i64, i64, i64, i32, i64, i64, i32, i64, i64, i128, i64, i32, i128, i64, i32, i64, i64, i64, i64, i64, i64, i64)
define  i128 @f(i64 %extra0, i64 %extra1, i64 %extra2, i64 %extra3, i64 %extra4, i64 %extra5, i128 %extra6, i64 %extra7, double %extra8, i64 %extra9, double %extra10, i128 %extra11, i64 %extra12, i64 %extra13, i64 %extra14, double %extra15, i64 %extra16, i64 %extra17, double %extra18, i64 %extra19) #0 personality ptr @personality {
start:
  %t1 = alloca [8224 x i8], align 32
  br label %b0
b0:
  %t1.at = getelementptr i8, ptr %t1, i32 8208
  call void @look(ptr %t1.at)
  %t3 = load volatile i32, ptr @sink
  %t4 = load volatile i64, ptr @sink
  %t5 = load volatile i32, ptr @sink
  %t6 = load volatile i64, ptr @sink
  %t7 = load volatile i32, ptr @sink
  %t8 = load volatile i32, ptr @sink
  %t9 = load volatile i64, ptr @sink
  %t2 = call  i64 @callee10(i64 %extra1, i64 %extra13, i64 %extra13, i64 %extra9, i64 %extra9, i32 %t3, i64 %extra9, i64 %t4, i32 %t5, i64 %t6, i64 %extra0, i128 %extra6, i64 %extra4, i32 %t7, i128 %extra6, i64 %extra2, i32 %t8, i64 %extra5, i64 %extra9, i64 %extra5, i64 %t9, i64 %extra9, i64 %extra7, i64 %extra3)
  store volatile i64 %t2, ptr @sink
  ret i128 %extra11
}
attributes #0 = { "target-features"="+vector" }
