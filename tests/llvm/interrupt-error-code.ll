; It is right: the return of a handler pops its error code.
define x86_intrcc void @handler(ptr byval(i64) %frame, i64 %code) {
  ret void
}
