; The address of an argument takes the length of vectors after the streaming mode has changed it.
declare void @s(ptr) "aarch64_pstate_sm_enabled"
declare void @u(ptr)

define void @f(ptr byval(i64) %p) nounwind {
  %v = alloca <vscale x 4 x i32>
  call void @u(ptr %v)
  call void @s(ptr %p)
  ret void
}
