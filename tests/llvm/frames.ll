; A function for each kind of frame. They compile for every target that has a table.
declare void @look(ptr, ptr)
declare i32 @next(i32)
declare i32 @many(i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32)
declare i32 @personality(...)
declare void @llvm.va_start(ptr)
declare ptr @llvm.stacksave()
declare void @llvm.stackrestore(ptr)

define i32 @saves(i32 %a, i32 %b, i32 %c) nounwind {
  %first = alloca [4 x i32]
  %second = alloca [4 x i32]
  store volatile i32 %a, ptr %first
  store volatile i32 %b, ptr %second
  call void @look(ptr %first, ptr %second)
  %x = load volatile i32, ptr %first
  %y = load volatile i32, ptr %second
  %small = icmp slt i32 %x, %c
  br i1 %small, label %left, label %right
left:
  %l = call i32 @next(i32 %y)
  %m = xor i32 %l, %a
  ret i32 %m
right:
  %r = call i32 @many(i32 %x, i32 %y, i32 %a, i32 %b, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 %c, i32 %x)
  %s = sub i32 %r, %b
  ret i32 %s
}

define i32 @stack_arguments(i32 %a, i32 %b, i32 %c, i32 %d, i32 %e, i32 %f, i32 %g, i32 %h, i32 %i, i32 %j) nounwind {
  %x = call i32 @next(i32 %i)
  %y = add i32 %x, %j
  %z = tail call i32 @next(i32 %y)
  ret i32 %z
}

define i32 @realigned(i32 %a) nounwind {
  %wide = alloca i32, align 128
  %plain = alloca i32
  store volatile i32 %a, ptr %wide
  store volatile i32 %a, ptr %plain
  call void @look(ptr %wide, ptr %plain)
  %x = load volatile i32, ptr %wide
  %y = load volatile i32, ptr %plain
  %z = sub i32 %x, %y
  ret i32 %z
}

define i32 @dynamic(i32 %n) nounwind {
entry:
  %cell = alloca i32
  br label %round
round:
  %left = phi i32 [ %n, %entry ], [ %rest, %round ]
  %saved = call ptr @llvm.stacksave()
  %array = alloca i32, i32 %left
  call void @look(ptr %cell, ptr %array)
  %rest = call i32 @many(i32 %left, i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8, i32 9, i32 %n)
  call void @llvm.stackrestore(ptr %saved)
  %more = icmp ne i32 %rest, 0
  br i1 %more, label %round, label %done
done:
  %x = load volatile i32, ptr %cell
  ret i32 %x
}

define i32 @large(i32 %a) nounwind {
  %near = alloca i32
  %huge = alloca [2000000 x i8]
  %far = alloca i32
  store volatile i32 %a, ptr %near
  store volatile i32 %a, ptr %far
  call void @look(ptr %huge, ptr %near)
  %x = load volatile i32, ptr %near
  %y = load volatile i32, ptr %far
  %z = sub i32 %x, %y
  ret i32 %z
}

define void @probed(ptr %p) nounwind "probe-stack"="inline-asm" {
  %pages = alloca [100000 x i8]
  call void @look(ptr %p, ptr %pages)
  ret void
}

define void @variadic(ptr %p, ...) nounwind {
  %list = alloca [4 x i64]
  call void @llvm.va_start(ptr %list)
  call void @look(ptr %p, ptr %list)
  ret void
}

define i32 @wrapped(i32 %a, ptr %p) nounwind {
entry:
  %cell = alloca i32
  %none = icmp eq i32 %a, 0
  br i1 %none, label %done, label %work
work:
  call void @look(ptr %cell, ptr %p)
  %x = load volatile i32, ptr %cell
  br label %done
done:
  %r = phi i32 [ %a, %entry ], [ %x, %work ]
  ret i32 %r
}

define i32 @catches(i32 %a) personality ptr @personality {
entry:
  %cell = alloca i32
  store volatile i32 %a, ptr %cell
  %x = invoke i32 @many(i32 %a, i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8, i32 9, i32 %a) to label %fine unwind label %pad
fine:
  ret i32 %x
pad:
  %thrown = landingpad { ptr, i32 } catch ptr null
  %y = load volatile i32, ptr %cell
  %z = add i32 %y, %a
  ret i32 %z
}
