; Right code with copies, lanes, stores and spills, in which the tests plant faults.
declare void @pause(i64)

define i64 @f(ptr %p, i64 %a, i64 %b, <2 x i64> %v) nounwind {
entry:
  %q = getelementptr i64, ptr %p, i64 %a
  %wide = load <4 x i64>, ptr %q
  br label %loop
loop:
  %x = phi i64 [ %a, %entry ], [ %y, %next ]
  %y = phi i64 [ %b, %entry ], [ %sum, %next ]
  %w = phi <4 x i64> [ %wide, %entry ], [ %turned, %next ]
  %low = trunc i64 %x to i32
  store i32 %low, ptr %p
  %odd = icmp slt i32 %low, 7
  br i1 %odd, label %call, label %next
call:
  call void @pause(i64 %y)
  store <2 x i64> %v, ptr %q
  br label %next
next:
  %lane = extractelement <4 x i64> %w, i64 1
  %product = mul i64 %x, %lane
  %sum = add i64 %product, %y
  %turned = shufflevector <4 x i64> %w, <4 x i64> %wide, <4 x i32> <i32 1, i32 2, i32 7, i32 0>
  %more = icmp ult i64 %sum, %b
  br i1 %more, label %loop, label %out
out:
  store <4 x i64> %turned, ptr %p
  ret i64 %x
}
