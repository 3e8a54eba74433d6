; The return address is hashed after the frame is made, and checked after it is gone.
declare void @g(ptr)

define void @f() nounwind {
  %a = alloca [64 x i8]
  call void @g(ptr %a)
  ret void
}
