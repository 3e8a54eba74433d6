; LLVM 22: llc -O2. With preserve_all and SVE the frame is given 64 bytes too few, and the object lies below the stack pointer.
target triple = "aarch64-unknown-linux-gnu"
@table = external dso_local constant [4096 x i8]
declare void @callee()
declare i32 @personality(...)
@sink = external dso_local global [4096 x i8], align 256
declare void @look(ptr)
declare i32 @setjmp(ptr) returns_twice
declare ptr @llvm.stacksave()
declare void @llvm.stackrestore(ptr)
define preserve_allcc void @f() #0 personality ptr @personality {
start:
  %t2 = alloca <vscale x 16 x i1>, align 16
  br label %b0
b0:
  %t1 = call i32 asm sideeffect "", "=r"()
  switch i32 %t1, label %b2 [ i32 1, label %b1 ]
b1:
  %t2.at = getelementptr i8, ptr %t2, i32 0
  %t3 = load volatile <vscale x 16 x i1>, ptr @sink
  store volatile <vscale x 16 x i1> %t3, ptr %t2.at, align 16
  ret void
b2:
  call void asm sideeffect "", "~{x1},~{x2},~{x3},~{x5},~{x6},~{x7},~{x8},~{x9},~{x11},~{x13},~{x14},~{x15},~{x16},~{x17},~{x19},~{x20},~{x21},~{x22},~{x24},~{x25},~{x26},~{x27},~{x28},~{lr},~{v0},~{v1},~{v2},~{v3},~{v4},~{v5},~{v6},~{v7},~{v9},~{v10},~{v11},~{v12},~{v13},~{v14},~{v15},~{v16},~{v17},~{v18},~{v19},~{v20},~{v21},~{v22},~{v23},~{v27},~{v28},~{v29},~{v30},~{cc}"()
  ret void
}
attributes #0 = { "target-features"="+sve" }
