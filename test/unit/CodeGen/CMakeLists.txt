nnc_unit_test(CodeGenTests nncDriver)
