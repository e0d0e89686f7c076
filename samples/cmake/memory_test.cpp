#include <gtest/gtest.h>
#include <level_zero/ze_api.h>
#include <ze_check.h>

// ctest gives each test a process, and needs no listener. This serves `ze-check -- ./memory_test`.
ZE_CHECK_GTEST();

class Memory : public testing::Test {
protected:
  void SetUp() override {
    uint32_t one = 1;
    ze_driver_handle_t driver;
    const ze_context_desc_t context_desc{ZE_STRUCTURE_TYPE_CONTEXT_DESC, nullptr, 0};
    const ze_host_mem_alloc_desc_t memory_desc{ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC, nullptr, 0};
    ASSERT_EQ(zeInit(0), ZE_RESULT_SUCCESS);
    ASSERT_EQ(zeDriverGet(&one, &driver), ZE_RESULT_SUCCESS);
    ASSERT_EQ(zeContextCreate(driver, &context_desc, &context), ZE_RESULT_SUCCESS);
    ASSERT_EQ(zeMemAllocHost(context, &memory_desc, 64, 64, &memory), ZE_RESULT_SUCCESS);
  }

  void TearDown() override { zeContextDestroy(context); }

  ze_context_handle_t context = nullptr;
  void *memory = nullptr;
};

TEST_F(Memory, FreesTwice) {
  zeMemFree(context, memory);
  zeMemFree(context, memory);
}

TEST_F(Memory, FreesOnce) { zeMemFree(context, memory); }
