; The copy of an argument is a call, whose call sequence lies inside that of the call itself.
target triple = "aarch64-unknown-linux-gnu"

declare swifttailcc void @callee(ptr byval([300 x i8]))

define void @f(ptr %p) {
  call swifttailcc void @callee(ptr byval([300 x i8]) %p)
  ret void
}
