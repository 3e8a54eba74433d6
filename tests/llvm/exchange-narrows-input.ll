; The expansion of an 8-bit compare and exchange clears the upper bits of a register that is live.
define i8 @f(ptr %p, i32 %x, i8 %b, ptr %q) {
  %a = trunc i32 %x to i8
  %o = cmpxchg ptr %p, i8 %a, i8 %b monotonic monotonic
  %r = extractvalue {i8,i1} %o, 0
  store i32 %x, ptr %q
  ret i8 %r
}
