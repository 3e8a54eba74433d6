; The comparison is false, and becomes a branch on wzr that aarch64-copyelim removes.
target triple = "aarch64-unknown-linux-gnu"

define void @wait(ptr %flag) {
entry:
  %first = load volatile i8, ptr %flag
  %never = icmp ult i8 %first, 0
  switch i1 %never, label %loop [ i1 1, label %out ]
loop:
  %next = load volatile i32, ptr %flag
  %is_set = icmp ne i32 %next, 100
  br i1 %is_set, label %out, label %loop
out:
  ret void
}
