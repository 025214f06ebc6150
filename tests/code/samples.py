"""The same small program in each language that has a grammar: a file name, its text, names it defines."""

SAMPLES = {
    "cart.py": (
        "LIMIT = 3\n\nclass Cart:\n    @cached\n    def total(self):\n        return 1\n\n"
        "async def checkout(cart):\n    local = 1\n    return local\n",
        "LIMIT Cart Cart.total checkout",
    ),
    "cart.js": (
        "const local = require('x');\nexport class Cart {\n  total() {\n    return 1;\n  }\n}\n"
        "const checkout = (cart) => {\n  return 1;\n};\n"
        "Cart.prototype.clear = function () {\n  return 2;\n};\n",
        "Cart Cart.total checkout Cart.clear",
    ),
    "cart.ts": (
        "export interface Priced { total(): number }\nexport type Id = string;\nexport class Cart<T> {\n"
        "  total(): number {\n    return 1;\n  }\n}\nexport function checkout<T>(cart: Cart<T>) {\n"
        "  const local = 1;\n}\n",
        "Priced Id Cart Cart.total checkout",
    ),
    "cart.tsx": (
        "export const checkout = () => {\n  return <b>it's</b>;\n};\nclass Cart {}\n",
        "checkout Cart",
    ),
    "cart.go": (
        "package shop\n\nconst Limit = 3\n\ntype Cart[T any] struct {\n\tn int\n}\n\n"
        "func (c *Cart[T]) total() int {\n\treturn 1\n}\n\nfunc checkout() {\n\tvar local = 1\n}\n",
        "Limit Cart Cart.total checkout",
    ),
    "cart.rs": (
        "pub struct Cart<T> {\n    n: T,\n}\n\nimpl<T> Cart<T> {\n"
        "    pub fn total(&self) -> u8 {\n        1\n"
        "    }\n}\n\ncfg_shop! {\n    pub fn checkout() {\n        let local = 1;\n    }\n}\n",
        "Cart Cart.total checkout",
    ),
    "Cart.java": (
        "class Cart {\n  static final int LIMIT = 3;\n  @Override\n  int total() {\n    int local = 1;\n  }\n"
        "  void checkout() {\n  }\n}\n",
        "Cart Cart.LIMIT Cart.total checkout",
    ),
    "cart.c": (
        "#define LIMIT 3\ntypedef struct {\n  int n;\n} Cart;\n\nint total(Cart *c);\n"
        "static char *checkout(Cart *c) {\n  int local = 1;\n}\n",
        "LIMIT Cart total checkout",
    ),
    "cart.cpp": (
        "SHOP_NAMESPACE_BEGIN\ntemplate <class T>\nclass SHOP_API Cart {\n  int size() { return 1; }\n};\n"
        "int& Cart<T>::total() {\n  int local = 1;\n}\nnamespace shop {\nvoid checkout() {\n}\n}\n",
        "Cart Cart.size Cart.total checkout",
    ),
    "Cart.cs": (
        "namespace Shop;\npublic class Cart {\n  public int Size { get; }\n  public int total() {\n"
        "    var local = 1;\n  }\n  void checkout() {\n  }\n}\n",
        "Cart Cart.Size Cart.total checkout",
    ),
    "cart.rb": (
        "module Shop\n  class Cart\n    LIMIT = 3\n    def total\n      local = 1\n    end\n"
        "    def self.checkout\n      1\n    end\n  end\nend\n",
        "Shop Shop.Cart Cart.LIMIT Cart.total Cart.checkout",
    ),
    "Cart.php": (
        "<?php\nclass Cart {\n  const LIMIT = 3;\n  public function total() {\n    $local = 1;\n  }\n}\n"
        "function checkout() {\n}\n",
        "Cart Cart.LIMIT Cart.total checkout",
    ),
    "cart.sh": (
        "LIMIT=3\ntotal() {\n  local=1\n}\nfunction checkout {\n  total\n}\n",
        "LIMIT total checkout",
    ),
    "Cart.kt": (
        "val LIMIT: Int = 3\nclass Cart {\n  fun total(): Int {\n    val local = 1\n  }\n}\n"
        "fun checkout() {\n}\n",
        "LIMIT Cart Cart.total checkout",
    ),
    "Cart.swift": (
        "struct Cart {\n  var size: Int\n}\nextension Cart {\n"
        "  func total() -> Int {\n    let local = 1\n  }\n}\n"
        "func checkout() {\n}\n",
        "Cart Cart.size Cart.total checkout",
    ),
    "Cart.scala": (
        "class Cart {\n  def total(): Int = {\n    val local = 1\n  }\n}\nobject Shop {\n"
        "  def checkout(): Unit = {\n  }\n}\n",
        "Cart Cart.total Shop.checkout",
    ),
    "cart.lua": (
        "local Cart = {}\nfunction Cart:total()\n  local local_ = 1\nend\n"
        "Cart.clear = function()\n  return 1\nend\n"
        "local function checkout()\nend\n",
        "Cart Cart.total Cart.clear checkout",
    ),
}
