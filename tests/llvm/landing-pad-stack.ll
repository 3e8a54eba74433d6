; LLVM 16, 19, 22: llc -O2 -mtriple=armv7-linux-gnueabihf. The room for the call's arguments is still there at the landing pad, which reads %cell and returns as if it were gone.
declare void @big(ptr byval([600 x i32]))
declare i32 @__gxx_personality_v0(...)
define i32 @catches(ptr %p) personality ptr @__gxx_personality_v0 {
  %cell = alloca i32
  store volatile i32 5, ptr %cell
  invoke void @big(ptr byval([600 x i32]) %p) to label %fine unwind label %pad
fine:
  ret i32 0
pad:
  %thrown = landingpad { ptr, i32 } catch ptr null
  %r = load volatile i32, ptr %cell
  ret i32 %r
}
