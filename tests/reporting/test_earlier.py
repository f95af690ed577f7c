from windml.reporting.earlier import is_own_table


def test_own_columns_are_matched_whole(write):
    headers = ["sample,predicted", "sample,predicted,p_a", "sample,predicted_by,label"]
    found = [is_own_table(write(f"{each}\r\n"), "sample,predicted,") for each in headers]
    assert found == [True, True, False]
