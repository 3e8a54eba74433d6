; It is right, and unknown: branch folding marks x23 as undefined before it is read, which becomes no code.
target triple = "riscv64-unknown-linux-gnu"
declare void @callee()
declare i32 @personality(...)
@sink = external dso_local global [4096 x i8], align 256
declare void @look(ptr)
define  void @f() #0 personality ptr @personality {
start:
  %early = call i64 asm sideeffect "", "={x23}"()
  %leaves = icmp eq i64 %early, 5
  br i1 %leaves, label %leave, label %b0
leave:
  ret void
b0:
  %t1 = call i32 asm sideeffect "", "=r"()
  switch i32 %t1, label %b1 [ i32 1, label %b2 ]
b1:
  ret void
b2:
  ret void
}
attributes #0 = { "target-features"="+m,+f,+d,+c,+save-restore" }
