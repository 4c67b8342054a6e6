#include "inlay/mem/buffers_csv.h"

#include <gtest/gtest.h>

#include <sstream>

#include "inlay/core/error.h"

namespace inlay::mem {
namespace {

using Buffers = std::vector<Buffer>;

std::string written(const Buffers& buffers, const std::vector<int64_t>& offsets = {}) {
  std::ostringstream text;
  write_buffers_csv(text, buffers, offsets);
  return text.str();
}

std::string in_utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit);
    bytes += static_cast<char>(big_endian ? unit : unit >> 8);
  }
  return bytes;
}

std::string error_of(const std::string& text) {
  try {
    parse_buffers_csv(text);
  } catch (const InvalidArgument& error) {
    return error.what();
  }
  return "no error";
}

TEST(BuffersCsv, ReadsFilesAsPeopleSaveThem) {
  const Buffers expected = {{"a", 0, 2, 1024}, {"b", 1, 3, 0}};
  for (const char* text : {
           "id,lower,upper,size\na,0,2,1024\nb,1,3,0\n",
           "id,lower,upper,size\r\na,0,2,1024\r\nb,1,3,0",
           "id,lower,upper,size\ra,0,2,1024\rb,1,3,0\r\x1a",
           "\xef\xbb\xbf\"id\",\"lower\",\"upper\",\"size\"\n\"a\",\"0\",\" 2 \",\"1,024\"\n\"b\",1,3,0\n",
           "sep=;\nid;lower;upper;size\na;0;2;1024,00\nb;1;3;0\n",
           "id\tlower\tupper\tsize\t\na\t0\t2\t1 024\t\nb\t1\t3\t0\t\n",
           "id,lower,upper,size\na,0E+00,2.000e+00,1.024000e+03\nb,1,3,0\nTotal,,,1024\n",
           "id|lower|upper|size\na|0|2|0x400\nb|1|3|0\n",
           " id  lower upper\tsize\n a    0     2   1024 \n b    1     3      0\n",
           " ID , Lower,UPPER , Size (bytes)\n a , 0 ,+2, 1024.0\xc2\xa0\n \"b\" ,1,3,0\n",
           "\n\nid,lower,upper,size\n\na,0,2,1024\n,,,\n  \n# a note, with a comma\nb,1,3,0\n\n",
           "By id, lower, upper and size\n\"5 inch,,,\n,,,\nid,lower,upper,size\na,0,2,1024\nb,1,3,0\n",
           ",note,size,Buffer ID,upper,start\n0,\"two\nlines\",1024,a,2,0\n1,,0,b,3,1\n",
           "buffer,begin,end,size\na,0,1,1024\nbuffer,begin,end,size\nb,1,2,0\n",
           "id,lower,upper,size,alignment,hint,gaps,offset\na,0,2,1024,,-1,,\nb,1,3,0\n",
       }) {
    EXPECT_EQ(parse_buffers_csv(text), expected) << text;
  }
}

TEST(BuffersCsv, ReadsUtf16InBothByteOrdersWithOrWithoutAMark) {
  const std::u16string text = u"id\tlower\tupper\tsize\r\n\u00e9\U0001F600\t0\t2\t8\r\n";
  const Buffers expected = {{"\u00e9\U0001F600", 0, 2, 8}};
  for (const bool big_endian : {false, true}) {
    EXPECT_EQ(parse_buffers_csv(in_utf16(text, big_endian)), expected);
    EXPECT_EQ(parse_buffers_csv(in_utf16(u"\ufeff" + text, big_endian)), expected);
  }
  EXPECT_NE(error_of(in_utf16(text, false) + "x").find("ends within a character"), std::string::npos);
}

TEST(BuffersCsv, EndMakesLifetimesAndGapsInclusive) {
  const Buffers expected = {
      {.id = "a", .lower = -4, .upper = 10, .size = 8, .gaps = {{-3, -1}, {4, 6, 2, 5}}}};
  EXPECT_EQ(parse_buffers_csv("id,lower,upper,size,gaps\na,-4,10,8,-3--1 4-6@2:5\n"), expected);
  EXPECT_EQ(parse_buffers_csv("id,lower,end,size,gaps\na,-4,9,8,-3--2  4-5@2:5\n"), expected);
}

TEST(BuffersCsv, WritesOptionalColumnsOnlyWhereNeeded) {
  EXPECT_EQ(written({{"a", 0, 2, 8}}), "id,lower,upper,size\na,0,2,8\n");
  EXPECT_EQ(written({{"a", 0, 2, 8}}, {16}), "id,lower,upper,size,offset\na,0,2,8,16\n");
  const Buffers buffers = {{"a", 0, 9, 8, 4, 12, 20, {{1, 2}, {3, 4, 0, 2}}}, {"b", 0, 1, 1}};
  EXPECT_EQ(written(buffers),
            "id,lower,upper,size,alignment,hint,gaps,offset\na,0,9,8,4,20,1-2 3-4@0:2,12\nb,0,1,1,1,-1,,\n");
  EXPECT_EQ(parse_buffers_csv(written(buffers)), buffers);
  EXPECT_THROW(written(buffers, {0}), InvalidArgument);
}

TEST(BuffersCsv, AnyIdSurvivesTheRoundTrip) {
  Buffers buffers;
  for (const char* id : {"", " a ", "a,b", "a;b\tc", "\"", "say \"hi\"", "two\r\nlines\n", "#1", "id", "007",
                         "same", "same", "\xc2\xa0x", "\xef\xbb\xbfx", "caf\xe9", "/layer.0/Conv:1"}) {
    buffers.push_back({id, 0, 1, 1});
  }
  buffers.push_back({std::string("a\0b", 3), 0, 1, 1});
  EXPECT_EQ(parse_buffers_csv(written(buffers)), buffers);
}

TEST(BuffersCsv, NamesTheRowAndTheCauseOfEachFault) {
  const std::string header = "id,lower,upper,size,alignment,offset,gaps\n";
  const std::pair<std::string, std::string> cases[] = {
      {"", "there is no header row"},
      {"a,0,2,8\n", "there is no header row"},
      {"PK\3\4", "save the table as CSV"},
      {"title\nid,lower,upper\n", "row 2: the header is missing the column 'size'"},
      {"id,lower,upper,size (KiB)\n", "row 1: the header is missing the column 'size'"},
      {"id,lower,upper,end,size\n", "row 1: the columns 'upper' and 'end'"},
      {header + "a,5,2,8\n", "row 2: buffer 'a': the lifetime is reversed"},
      {header + "\"a\nb\",0,2,8\n\nc,0,2,-8\n", "row 5: buffer 'c': the size -8 is negative"},
      {header + "a,0,2,8,0\n", "row 2: buffer 'a': the alignment is 0"},
      {header + "a,0,2,8,4,6\n", "row 2: buffer 'a': the offset 6 is not a multiple of the alignment 4"},
      {header + "a,0,2,8,1,-4\n", "row 2: buffer 'a': the offset -4 is negative"},
      {header + "a,0,2,8\nb,1,3,4\nTOTAL,1,5,12\n\n", "row 4: 'TOTAL' holds the sums"},
      {header + "a,0,2\n", "row 2: size is empty"},
      {header + "a,0,two,8\n", "row 2: upper 'two' is not a whole number"},
      {header + "a,0,2,8.5\n", "row 2: size '8.5' is not a whole number"},
      {header + "a,0,2,1.05E+06\n", "row 2: size '1.05E+06' is not a whole number"},
      {header + "a,0,2,1.000\n", "row 2: size '1.000' is ambiguous"},
      {"id;lower;upper;size\na;0;2;1,024\n", "row 2: size '1,024' is ambiguous"},
      {"id,lower,upper,size\na,0,2,1,024\n", "row 2: there are 5 cells, but the header has 4"},
      {header + "\"a,0,2,8\n", "row 2: a quote is never closed"},
      {header + "a,0,2,9223372036854775808\n", "row 2: size 9223372036854775808 is too large"},
      {header + "a,0,2,0x4000000000000000\nb,0,2,0x4000000000000000\n", "row 3: buffer 'b': overflow"},
      {header + "a,0,2,8,1,9223372036854775800\n", "row 2: buffer 'a': overflow"},
      {"id,lower,end,size\na,0,9223372036854775807,8\n", "row 2: the step after"},
      {header + "a,0,9,8,1,,3\n", "row 2: the gap '3' is not of the form"},
      {header + "a,0,9,8,1,,4-3\n", "row 2: buffer 'a': the gap [4, 3) is reversed"},
      {header + "a,0,9,8,1,,8-10\n", "lies outside the lifetime"},
      {header + "a,0,9,8,1,,3-6 1-4\n", "overlaps another gap"},
      {header + "a,0,9,8,1,,1-2@4:9\n", "not a range within the size 8"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_NE(error_of(text).find(message), std::string::npos) << error_of(text) << "\nlacks: " << message;
  }
}

}  // namespace
}  // namespace inlay::mem
