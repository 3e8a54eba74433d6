; Branch folding makes one load of a volatile one and a plain one.
define i32 @either(ptr %p, i1 %c) nounwind minsize {
  br i1 %c, label %plain, label %careful
plain:
  call void @first()
  %a = load i32, ptr %p
  %b = mul i32 %a, 77
  ret i32 %b
careful:
  call void @second()
  %x = load volatile i32, ptr %p
  %y = mul i32 %x, 77
  ret i32 %y
}
declare void @first()
declare void @second()
