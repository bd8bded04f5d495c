"""Run with `python3 -m unittest discover scripts`."""

import tempfile
import unittest
from pathlib import Path

from import_circles import circles, imports_of


def circles_in(**sources: str) -> list[list[str]]:
    """Each keyword is a file's path, with `__` for `/` and no extension."""
    with tempfile.TemporaryDirectory() as folder:
        for name, source in sources.items():
            file = Path(folder, name.replace("__", "/") + ".rs")
            file.parent.mkdir(exist_ok=True)
            file.write_text(source, encoding="utf-8")
        return [[file.stem for file in circle] for circle in circles(imports_of(Path(folder, "lib.rs")))]


class ImportCircles(unittest.TestCase):
    def test_every_way_to_name_an_item_is_an_import(self) -> None:
        for way in [
            "use crate::a::A;",
            "use super::{a::{self, A as Other}};",
            "use crate::Exported;",
            "use crate::a; fn f(_: a::A) {}",
            "use crate::a::*; fn f(_: A) {}",
            "pub use crate::a::A; impl A {}",
            "fn f() { let _ = '\"'; crate::a::A::new(); }",
            "mod inner { use super::super::a::A; }",
        ]:
            with self.subTest(way):
                lib = "mod a; mod b; pub use self::a::A as Exported;"
                found = circles_in(lib=lib, a="use crate::b::B; pub struct A;", b=f"pub struct B; {way}")
                self.assertEqual(found, [["a", "b"]])

    def test_tests_comments_texts_and_re_exports_are_no_imports(self) -> None:
        for way in [
            "#[cfg(test)] mod tests { use crate::a::A; fn f() {} }",
            "/// [`A`](crate::a::A)",
            'const TEXT: &str = r#"" crate::a::A"#;',
            "pub(crate) use crate::a::A;",
            "use other::a::A;",
        ]:
            with self.subTest(way):
                found = circles_in(lib="mod a; mod b;", a="use crate::b::B; pub struct A;", b=f"pub struct B; {way}")
                self.assertEqual(found, [])

    def test_a_child_may_use_its_parent_unless_the_parent_uses_it(self) -> None:
        child = "use super::Shared; pub fn work() {}"
        parent = "mod child; pub use child::work; struct Shared;"
        self.assertEqual(circles_in(lib="mod a;", a__mod=parent, a__child=child), [])
        parent += "fn f() { child::work() }"
        self.assertEqual(circles_in(lib="mod a;", a__mod=parent, a__child=child), [["child", "mod"]])

    def test_a_circle_may_lead_through_other_files(self) -> None:
        a = "pub fn a() { crate::b::b() }"
        b = "pub fn b() { crate::c::c() }"
        c = "pub fn c() { crate::a::a() }"
        self.assertEqual(circles_in(lib="mod a; mod b; mod c;", a=a, b=b, c=c), [["a", "b", "c"]])
