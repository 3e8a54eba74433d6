; The expansion of cmpxchg16b overwrites the base pointer, and then reaches the frame through it.
declare void @g(ptr, ptr)

define void @f(i64 %n, i128 %a, i128 %b) nounwind {
  %o = alloca i128, align 64
  %v = alloca i8, i64 %n
  call void @g(ptr %o, ptr %v)
  %r = cmpxchg ptr %o, i128 %a, i128 %b seq_cst seq_cst
  call void @g(ptr %o, ptr %v)
  ret void
}
