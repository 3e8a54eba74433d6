; A scalable object is put in the room that is kept for a tail call's arguments.
target triple = "aarch64-unknown-linux-gnu"

declare tailcc void @many([8 x i64], i64, i64, i64, i64, i64, i64)

define tailcc void @pass(i64 %a) nounwind "target-features"="+sve" {
  %vector = alloca <vscale x 4 x i32>
  store volatile <vscale x 4 x i32> zeroinitializer, ptr %vector
  call void asm sideeffect "", "~{x19},~{x20}"()
  tail call tailcc void @many([8 x i64] zeroinitializer, i64 %a, i64 %a, i64 %a, i64 %a, i64 %a, i64 %a)
  ret void
}
