; The signature of the return address goes to r12, which holds the static chain.
declare void @g(ptr)

define void @f(ptr nest %p) nounwind "sign-return-address"="all" {
  call void @g(ptr %p)
  ret void
}
