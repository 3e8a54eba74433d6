; What every driver has. `driver.rs` puts code in the place of each word in capitals.
@driver.checksum = global i64 1

define void @driver.mix(i64 %value) #0 {
  %old = load volatile i64, ptr @driver.checksum
  %high = shl i64 %old, 7
  %low = lshr i64 %old, 57
  %turned = or i64 %high, %low
  %mixed = xor i64 %turned, %value
  %new = add i64 %mixed, 40503
  store volatile i64 %new, ptr @driver.checksum
  ret void
}

define WORD @driver.next() #0 {
  call void @driver.mix(i64 1)
  %sum = load volatile i64, ptr @driver.checksum
  %byte = trunc i64 %sum to i16
  %word = zext i16 %byte to WORD
  ret WORD %word
}

define void @driver.sum(ptr %region) #0 {
start:
  br label %next
next:
  %at = phi i32 [ 0, %start ], [ %further, %next ]
  %address = getelementptr i8, ptr %region, i32 %at
  %byte = load volatile i8, ptr %address
  %word = zext i8 %byte to i64
  call void @driver.mix(i64 %word)
  %further = add i32 %at, 1
  %more = icmp ult i32 %further, MEMORY
  br i1 %more, label %next, label %done
done:
  ret void
}

define void @driver.print(i64 %result) #0 {
  %out = alloca [2 x i64]
SUMS
  %second = getelementptr i64, ptr %out, i32 1
  %sum = load volatile i64, ptr @driver.checksum
  store volatile i64 %result, ptr %out
  store volatile i64 %sum, ptr %second
  PRINT
  ret void
}

define void @driver.exit() #0 {
  EXIT
  unreachable
}

define void @_start() #0 "stackrealign" {
  call void @driver.run()
  call void @driver.exit()
  unreachable
}
