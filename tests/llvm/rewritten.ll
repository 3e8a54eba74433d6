; Right code that passes rewrite: sums, masks, selects, a known zero, merged tails and a conditional tail call.
declare i32 @other(i32, i32)
declare void @use(ptr, i32)

define i32 @untied(i32 %a, i32 %b, i16 %c, i64 %d, ptr %p) nounwind {
  %scaled = shl i32 %a, 2
  %sum = add i32 %a, %b
  %short = add i16 %c, 9
  %masked = and i64 %d, -256
  %less = icmp slt i32 %scaled, %sum
  %chosen = select i1 %less, i32 %b, i32 %a
  store volatile i32 %scaled, ptr %p
  store volatile i16 %short, ptr %p
  store volatile i16 %c, ptr %p
  store volatile i64 %masked, ptr %p
  store volatile i64 %d, ptr %p
  store volatile i32 %chosen, ptr %p
  store volatile i32 %b, ptr %p
  ret i32 %sum
}

define i32 @known_zero(i32 %a, i32 %b) nounwind optsize {
  %none = icmp eq i32 %a, 0
  br i1 %none, label %out, label %on
on:
  %r = tail call i32 @other(i32 %a, i32 %b)
  ret i32 %r
out:
  ret i32 0
}

define void @chosen(i32 %a, ptr %p, ptr %q) nounwind {
entry:
  switch i32 %a, label %join [ i32 1, label %first  i32 20, label %second  i32 300, label %third ]
first:
  br label %join
second:
  br label %join
third:
  br label %join
join:
  %x = phi ptr [ %p, %entry ], [ %q, %first ], [ %p, %second ], [ %p, %third ]
  %y = phi ptr [ %q, %entry ], [ %q, %first ], [ %p, %second ], [ %q, %third ]
  call void asm sideeffect "", "r,r"(ptr %x, ptr %y)
  ret void
}

define void @merged_tails(i32 %a, ptr %p, ptr %q, i1 %spin) nounwind {
  switch i32 %a, label %out [ i32 1, label %first  i32 20, label %second  i32 300, label %third ]
first:
  call void @use(ptr %p, i32 4)
  br label %out
second:
  call void @use(ptr %q, i32 4)
  br label %out
third:
  br i1 %spin, label %forever, label %also
also:
  br label %forever
forever:
  br label %forever
out:
  call void @use(ptr %q, i32 5)
  ret void
}
