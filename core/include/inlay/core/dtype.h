#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace inlay {

enum class DTypeEnum : uint8_t {
  Float32,
  Float64,
  Float16,
  Bool,
  Int8,
  Int16,
  Int32,
  Int64,
  Uint8,
  Uint16,
  Uint32,
  Uint64,
  BFloat16,
};

/// The type of a tensor's elements.
class DType {
 public:
  constexpr DType(DTypeEnum value = DTypeEnum::Float32) : value_(value) {}

  constexpr DTypeEnum enumv() const { return value_; }
  /// Bytes in one element.
  constexpr size_t size() const {
    using enum DTypeEnum;
    if (value_ == Float32 || value_ == Int32 || value_ == Uint32) return 4;
    if (value_ == Float64 || value_ == Int64 || value_ == Uint64) return 8;
    return value_ == Float16 || value_ == BFloat16 || value_ == Int16 || value_ == Uint16 ? 2 : 1;
  }
  /// NumPy's name for it, such as "float32".
  const char* name() const;

  constexpr bool is_float() const { return value_ <= DTypeEnum::Float16 || value_ == DTypeEnum::BFloat16; }
  constexpr bool is_integer() const { return value_ >= DTypeEnum::Int8 && value_ <= DTypeEnum::Uint64; }
  constexpr bool is_unsigned() const { return value_ >= DTypeEnum::Uint8 && value_ <= DTypeEnum::Uint64; }

  friend constexpr bool operator==(DType a, DType b) { return a.value_ == b.value_; }

 private:
  DTypeEnum value_;
};

namespace dtype {

template <DTypeEnum kValue>
struct Named : DType {
  constexpr Named() : DType(kValue) {}
};

using Float32 = Named<DTypeEnum::Float32>;
using Float64 = Named<DTypeEnum::Float64>;
using Float16 = Named<DTypeEnum::Float16>;
using BFloat16 = Named<DTypeEnum::BFloat16>;
using Bool = Named<DTypeEnum::Bool>;
using Int8 = Named<DTypeEnum::Int8>;
using Int16 = Named<DTypeEnum::Int16>;
using Int32 = Named<DTypeEnum::Int32>;
using Int64 = Named<DTypeEnum::Int64>;
using Uint8 = Named<DTypeEnum::Uint8>;
using Uint16 = Named<DTypeEnum::Uint16>;
using Uint32 = Named<DTypeEnum::Uint32>;
using Uint64 = Named<DTypeEnum::Uint64>;

}  // namespace dtype

/// The dtype whose elements are `T`s. Any two-byte type that is no integer stands for float16.
template <class T>
constexpr DType dtype_of() {
  using enum DTypeEnum;
  static_assert(sizeof(T) <= 8);
  if constexpr (std::is_same_v<std::remove_cv_t<T>, bool>) {
    return Bool;
  } else if constexpr (!std::is_integral_v<T>) {
    return sizeof(T) == 2 ? Float16 : sizeof(T) == 4 ? Float32 : Float64;
  } else if constexpr (std::is_signed_v<T>) {
    return sizeof(T) == 1 ? Int8 : sizeof(T) == 2 ? Int16 : sizeof(T) == 4 ? Int32 : Int64;
  } else {
    return sizeof(T) == 1 ? Uint8 : sizeof(T) == 2 ? Uint16 : sizeof(T) == 4 ? Uint32 : Uint64;
  }
}

}  // namespace inlay
