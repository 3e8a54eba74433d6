; It is right: a realignment to less than the stack has already changes nothing.
declare void @look(ptr)
define void @realigns() "stackrealign" {
  %cell = alloca i32
  call void @look(ptr %cell)
  ret void
}
